import { gauge } from "../../metrics.ts";
import type { Manager } from "../manager.ts";

/** Publishes the metrics that are read off the manager at each scrape. Call it once. */
export function publishGauges(manager: Manager): void {
  gauge("leader", "1 while this replica may write.", [], (leader) => leader.set(Number(manager.leading)));

  gauge("queue_depth", "Keys waiting or being reconciled.", ["controller"], (depth) => {
    for (const { name, queue, working } of manager.controllers) {
      depth.set({ controller: name }, working ? queue.depth : 0);
    }
  });

  gauge(
    "events_unsent",
    "Kubernetes Events waiting to be written.",
    [],
    (unsent) => unsent.set(manager.events.backlog),
  );

  gauge("objects", "Objects by state, as the leader sees them.", ["controller", "state"], (objects) => {
    for (const { name, reports } of manager.controllers) {
      for (const [state, count] of Object.entries(reports.count())) objects.set({ controller: name, state }, count);
    }
  });

  gauge("watch_age_seconds", "Time since the server last answered on a watch.", ["resource"], (age) => {
    const oldest = new Map<string, number>();
    for (const { source: { kind }, lastContact } of manager.informers.watchers) {
      oldest.set(kind.plural, Math.min(lastContact, oldest.get(kind.plural) ?? Infinity));
    }
    age.reset();
    for (const [resource, contact] of oldest) age.set({ resource }, (manager.clock.monotonic() - contact) / 1000);
  });

  gauge("watch_version", "The resourceVersion up to which every watch has delivered.", ["resource"], (delivered) => {
    const lowest = new Map<string, number>();
    for (const { source: { kind }, status, version } of manager.informers.watchers) {
      if (status !== "synced" || version === undefined) continue;
      lowest.set(kind.plural, Math.min(Number(version), lowest.get(kind.plural) ?? Infinity));
    }
    delivered.reset();
    for (const [resource, version] of lowest) delivered.set({ resource }, version);
  });
}
