# The only permissions that qscaled needs. Bind this policy to the job's workload identity:
#
#   nomad acl policy apply -namespace default -job qscaled qscaled policy.hcl
#
# Repeat the block, without `variables`, for each other namespace that has workers.
namespace "default" {
  # list-jobs is for watching the jobs, and the last two are only for discovery.
  capabilities = ["read-job", "scale-job", "list-jobs", "list-scaling-policies", "read-scaling-policy"]

  variables {
    path "qscaled/lease" {
      capabilities = ["read", "write"]
    }
  }
}
