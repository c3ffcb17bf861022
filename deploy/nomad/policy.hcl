# The only permissions that qscaled needs. Bind this policy to the job's workload identity:
#
#   nomad acl policy apply -namespace default -job qscaled qscaled policy.hcl
#
# Repeat the block, without `variables`, for each other namespace that has workers.
namespace "default" {
  capabilities = ["read-job", "scale-job"]

  variables {
    path "qscaled/lease" {
      capabilities = ["read", "write"]
    }
  }
}
