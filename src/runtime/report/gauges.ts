import { gauge } from "../../metrics.ts";
import type { Manager } from "../manager.ts";

/** Publishes the metrics that are read off the manager at each scrape. Call it once. */
export function publishGauges(manager: Manager): void {
  const { clock, controllers, events, informers } = manager;
  gauge("leader", "1 while this replica may write.", [], (leader) => leader.set(Number(manager.leading)));

  gauge("queue_depth", "Keys waiting or being reconciled.", ["controller"], (depth) => {
    for (const { name, queue, working } of controllers) depth.set({ controller: name }, working ? queue.depth : 0);
  });

  gauge("events_unsent", "Kubernetes Events waiting to be written.", [], (unsent) => unsent.set(events.backlog));

  gauge("objects", "Objects by state, as the leader sees them.", ["controller", "state"], (objects) => {
    for (const { name, reports } of controllers) {
      for (const [state, count] of Object.entries(reports.count())) objects.set({ controller: name, state }, count);
    }
  });

  gauge("watch_age_seconds", "Time since the server last answered on a watch.", ["resource"], (age) => {
    age.reset();
    for (const [resource, watchers] of Map.groupBy(informers.watchers, ({ source }) => source.kind.plural)) {
      age.set({ resource }, (clock.monotonic() - Math.min(...watchers.map(({ lastContact }) => lastContact))) / 1000);
    }
  });

  gauge("watch_version", "The resourceVersion up to which every watch has delivered.", ["resource"], (delivered) => {
    delivered.reset();
    const synced = informers.watchers.filter(({ status, version }) => status === "synced" && version !== undefined);
    for (const [resource, watchers] of Map.groupBy(synced, ({ source }) => source.kind.plural)) {
      delivered.set({ resource }, Math.min(...watchers.map(({ version }) => Number(version))));
    }
  });
}
