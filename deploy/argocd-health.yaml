# Written by scripts/generate; do not edit.
# Argo CD's health checks for keywake's resources: a patch for argocd-cm, as docs/gitops.md shows.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.keywake.dev_SecretTemplate: &keywake |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready

    local function health(name, condition)
      local text = condition.reason or ""
      if (condition.message or "") ~= "" then
        text = text .. ": " .. condition.message
      end
      return { status = name, message = text }
    end

    -- A status of an earlier spec says nothing about this one.
    if ready == nil or status.observedGeneration == nil or status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "keywake has not yet reported on this spec" }
    end

    if ready.status ~= "True" then
      -- The phases that end without a person. A RotatingSecret that needs one keeps its phase, and has a stall.
      local underWay = {
        Pending = true, Reconciling = true, Running = true, Opening = true, Rotating = true, Creating = true,
        Announcing = true, Landing = true, Overlapping = true, Revoking = true, Retiring = true,
      }
      return health(underWay[status.phase or ""] and status.stall == nil and "Progressing" or "Degraded", ready)
    end

    -- Ready is true beside a failed check, an overdue backup or a gateway that keeps an old login.
    local passing = { Reattaching = true, Detaching = true }
    local waiting = nil
    for _, condition in ipairs(status.conditions) do
      local bad = condition.type == "Overdue" and "True" or "False"
      if condition.status == bad and not passing[condition.reason or ""] then
        return health("Degraded", condition)
      end
      -- The first drill may be days away, and a gateway on plain HTTP never lists its attachments.
      local staysUnknown = condition.reason == "NotProven" or condition.reason == "AttachmentsUnknown"
      if condition.status == bad or (condition.status == "Unknown" and not staysUnknown) then
        waiting = condition
      end
    end
    if waiting ~= nil then
      return health("Progressing", waiting)
    end
    return health(status.phase == "Paused" and "Suspended" or "Healthy", ready)
  resource.customizations.health.keywake.dev_RotatingSecret: *keywake
  resource.customizations.health.keywake.dev_Registry: *keywake
  resource.customizations.health.keywake.dev_ObjectStore: *keywake
  resource.customizations.health.keywake.dev_BucketTopic: *keywake
  resource.customizations.health.keywake.dev_BucketNotification: *keywake
  resource.customizations.health.keywake.dev_Repository: *keywake
  resource.customizations.health.keywake.dev_BackupConfiguration: *keywake
  resource.customizations.health.keywake.dev_BackupSession: *keywake
  resource.customizations.health.keywake.dev_RestoreSession: *keywake
