# Runs two copies of qscaled. The one that holds the lease scales the workers.
# They reach Nomad through the Task API socket as their workload identity, so
# there is no token or certificate to hand out. Apply policy.hcl first.
#
#   nomad job run -var redis_url=redis://redis.internal:6379 qscaled.nomad.hcl

variable "redis_url" {
  description = "The Redis server that holds the queue. Keep any password out of it: see docs/targets/nomad.md."
  type        = string
}

variable "queue" {
  description = "The list that the workers take messages from."
  default     = "documents"
}

variable "worker_job" {
  default = "worker"
}

variable "min" {
  default = 4
}

variable "max" {
  default = 30
}

variable "scale_down_window" {
  default = "5m"
}

variable "datacenters" {
  type    = list(string)
  default = ["*"]
}

variable "driver" {
  description = "exec or raw_exec."
  default     = "exec"
}

variable "binary" {
  description = "Where qscaled is installed on the nodes."
  default     = "/usr/local/bin/qscaled"
}

job "qscaled" {
  datacenters = var.datacenters

  # Higher than the workers' priority, so that qscaled is scheduled first when they have filled the cluster.
  priority = 70

  group "qscaled" {
    count = 2

    spread {
      attribute = "${node.unique.id}"
    }

    update {
      max_parallel = 1
      auto_revert  = true
    }

    # The state directory survives an update, so windows and learnt figures are kept.
    ephemeral_disk {
      sticky  = true
      migrate = true
    }

    network {
      port "http" {}
    }

    service {
      name     = "qscaled"
      provider = "nomad"
      port     = "http"

      check {
        type     = "http"
        path     = "/healthz"
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "qscaled" {
      driver = var.driver

      config {
        command = var.binary
        args    = ["run", "--config", "${NOMAD_TASK_DIR}/qscaled.toml"]
      }

      # Sets NOMAD_TOKEN. Nomad itself sets NOMAD_NAMESPACE and NOMAD_REGION.
      identity {
        env = true
      }

      env {
        NOMAD_ADDR = "unix://${NOMAD_SECRETS_DIR}/api.sock"
      }

      template {
        destination   = "local/qscaled.toml"
        change_mode   = "signal"
        change_signal = "SIGHUP"
        data          = <<-EOT
          listen = "{{ env "NOMAD_ADDR_http" }}"
          state_dir = "{{ env "NOMAD_ALLOC_DIR" }}/data"

          [lease]
          type = "nomad"
          path = "qscaled/lease"

          [pools.workers]
          min = ${var.min}
          max = ${var.max}
          backlog_per_worker = 30
          scale_down_window = "${var.scale_down_window}"

          [pools.workers.source]
          type = "redis"
          url = "${var.redis_url}"
          queue = "${var.queue}"

          [pools.workers.target]
          type = "nomad"
          job = "${var.worker_job}"
        EOT
      }

      # Allows time to save state and release the lease.
      kill_signal  = "SIGTERM"
      kill_timeout = "15s"

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
