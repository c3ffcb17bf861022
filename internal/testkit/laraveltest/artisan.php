<?php
// A Laravel application in one file. Its one job sleeps, and records that it started and finished.
// Besides the framework's commands it has `send` and `create-table`.

use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Foundation\Application;
use Illuminate\Support\Facades\Artisan;

require 'Illuminate/autoload.php';

function record(string $name): void
{
    file_put_contents(__DIR__."/$name", "\n", FILE_APPEND);
}

class Sleep implements ShouldQueue
{
    use Illuminate\Bus\Queueable, Illuminate\Queue\InteractsWithQueue;

    public function __construct(public float $seconds, public int $retryIn)
    {
    }

    public function handle(): void
    {
        $began = microtime(true);
        record('started');
        if ($this->retryIn > 0 && $this->attempts() == 1) {
            $this->release($this->retryIn);
            return;
        }
        while (microtime(true) < $began + $this->seconds && ! file_exists(__DIR__.'/release')) {
            usleep(20000);
        }
        record('finished');
    }
}

class Kernel extends Illuminate\Foundation\Console\Kernel
{
    protected function commands(): void
    {
        Artisan::command('send {queue} {count} {seconds} {delay} {retryIn}', function ($queue, $count, $seconds, $delay, $retryIn) {
            for ($i = 0; $i < $count; $i++) {
                dispatch(new Sleep($seconds, $retryIn))->onQueue($queue)->delay((int) $delay ?: null);
            }
        });
        Artisan::command('create-table', function () {
            $this->call('queue:table');
            $this->call('migrate', ['--force' => true]);
        });
    }
}

// `queue:table` would otherwise run Composer, which this application does without.
class NoComposer extends Illuminate\Support\Composer
{
    public function dumpAutoloads($extra = '')
    {
    }
}

$app = new Application(__DIR__);
$app->extend('composer', fn () => new NoComposer($app['files']));
$app->singleton(Illuminate\Contracts\Console\Kernel::class, Kernel::class);
$app->singleton(Illuminate\Contracts\Debug\ExceptionHandler::class, Illuminate\Foundation\Exceptions\Handler::class);
exit($app->make(Illuminate\Contracts\Console\Kernel::class)->handle(
    new Symfony\Component\Console\Input\ArgvInput,
    new Symfony\Component\Console\Output\ConsoleOutput,
));
