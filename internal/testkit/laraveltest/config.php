<?php
// The application's configuration, in the form that `artisan config:cache` leaves it.

$settings = json_decode(file_get_contents(__DIR__.'/../../settings.json'));

return [
    'app' => ['env' => 'local', 'providers' => [
        Illuminate\Bus\BusServiceProvider::class,
        Illuminate\Cache\CacheServiceProvider::class,
        Illuminate\Database\DatabaseServiceProvider::class,
        Illuminate\Filesystem\FilesystemServiceProvider::class,
        Illuminate\Foundation\Providers\ConsoleSupportServiceProvider::class,
        Illuminate\Queue\QueueServiceProvider::class,
        Illuminate\Redis\RedisServiceProvider::class,
    ], 'aliases' => []],
    'cache' => ['default' => 'array', 'stores' => ['array' => ['driver' => 'array']]],
    'logging' => ['default' => 'errorlog', 'channels' => ['errorlog' => ['driver' => 'errorlog']]],
    'database' => [
        'default' => 'sql',
        'migrations' => 'migrations',
        'connections' => ['sql' => [
            'url' => $settings->URL,
            'charset' => str_starts_with($settings->URL, 'mysql') ? 'utf8mb4' : 'utf8',
            'prefix' => $settings->Prefix,
        ]],
        'redis' => ['client' => 'phpredis', 'options' => ['prefix' => $settings->Prefix], 'default' => ['url' => $settings->URL]],
    ],
    'queue' => [
        'default' => str_starts_with($settings->URL, 'redis') ? 'redis' : 'database',
        'connections' => [
            'redis' => ['driver' => 'redis', 'queue' => 'default', 'retry_after' => $settings->RetryAfter],
            'database' => ['driver' => 'database', 'table' => 'jobs', 'queue' => 'default', 'retry_after' => $settings->RetryAfter],
        ],
        'failed' => ['driver' => 'null'],
    ],
];
