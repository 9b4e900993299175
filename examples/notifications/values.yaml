# Chart values. The Secret slack-ops is in the release's namespace, and its key "url" holds the webhook's URL.
notifications:
  destinations:
    - name: ops
      type: slack
      secret: slack-ops
      events: [stalled, rolled-back, backup-failed, restore-failed]
