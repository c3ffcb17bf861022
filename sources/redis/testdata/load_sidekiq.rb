# Fills queues with Sidekiq, then exits as a killed worker would.
# Usage: ruby load_sidekiq.rb URL PAST_UNIX_SECONDS
require "sidekiq"
require "sidekiq/cli"
require "sidekiq/launcher"

Redis.silence_deprecations = true
Sidekiq.redis = {url: ARGV[0], size: 12}
PAST = ARGV[1].to_f
DAY = 86_400
HOLDING = Queue.new

class Hold
  include Sidekiq::Worker

  def perform
    HOLDING << true
    sleep
  end
end

class Fail
  include Sidekiq::Worker
  sidekiq_retry_in { DAY }

  def perform = raise("failed")
end

def add(queue, count, job = {})
  count.times { Sidekiq::Client.push({"class" => Hold, "queue" => queue, "args" => []}.merge(job)) }
end

# Sidekiq stamps a job with Time.now, whatever it is given.
def in_the_past
  clock = Time.method(:now)
  Time.define_singleton_method(:now) { Time.at(PAST) }
  yield
ensure
  Time.define_singleton_method(:now, clock)
end

add("overdue", 2, "at" => PAST)
add("other", 4, "at" => PAST - DAY)
add("loaded", 3, "at" => Time.now.to_f + DAY)
add("other", 5, "at" => Time.now.to_f + DAY)
in_the_past { add("huge", 2, "args" => ["x" * (3 << 20)]) }

# One process serves two queues. The held jobs fill it, so that it takes nothing more.
add("loaded", 1, "class" => Fail)
add("loaded", 2)
add("other", 1)
# Its scheduler would otherwise move the overdue jobs, given time.
Sidekiq::Scheduled::Poller.define_method(:start) {}
# Its first heartbeat, sent from another thread, could land after the one below and hide the held jobs.
Sidekiq::Launcher.define_method(:start_heartbeat) {}
launcher = Sidekiq::Launcher.new(Sidekiq.options.merge!(queues: %w[loaded other], concurrency: 3, strict: true))
launcher.run
3.times { HOLDING.pop }
launcher.send(:heartbeat)

in_the_past { add("loaded", 1) }
add("loaded", 6)
exit!(0)
