# A worker job whose update and kill settings suit scaling. Copy them into your own.
# Without -preserve-counts, every deploy resets the count to the one below.
#
#   nomad job run -preserve-counts -var command=/usr/local/bin/worker worker.nomad.hcl

variable "command" {
  description = "The worker program. On SIGTERM it should take no more messages, finish those it holds, and exit."
  type        = string
}

variable "args" {
  type    = list(string)
  default = []
}

variable "datacenters" {
  type    = list(string)
  default = ["*"]
}

variable "driver" {
  description = "exec or raw_exec."
  default     = "exec"
}

# One group only: a deployment of any group blocks scaling of the whole job.
job "worker" {
  datacenters = var.datacenters

  group "worker" {
    count = 1

    # Bounds that Nomad enforces on everyone. qscaled keeps within them;
    # `enabled = false` only tells Nomad Autoscaler to ignore this group.
    scaling {
      enabled = false
      min     = 0
      max     = 30
    }

    # Every change of count starts a deployment, which blocks the next change until it ends.
    update {
      max_parallel = 2

      # The shortest time between two changes of count. Raise it if a bad build can take longer to crash.
      min_healthy_time = "2s"

      # A scale-up that finds no room blocks scaling until the progress deadline.
      healthy_deadline  = "2m"
      progress_deadline = "3m"

      # qscaled does not scale down after a failed rollout until the job is fixed or reverted.
      auto_revert = true
    }

    # For `busy_probe.port = "status"`. The worker finds it in NOMAD_ADDR_status.
    network {
      port "status" {}
    }

    task "worker" {
      driver = var.driver

      config {
        command = var.command
        args    = var.args
      }

      # Make this longer than the longest job. To go above 30s, also raise max_kill_timeout
      # on the clients; it must stay within progress_deadline.
      kill_signal  = "SIGTERM"
      kill_timeout = "30s"

      # qscaled's cpu_percent is a share of this reservation.
      resources {
        cpu    = 500
        memory = 256
      }
    }
  }
}
