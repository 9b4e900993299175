import assert from "node:assert/strict";
import { decideManaged } from "../../../../src/controllers/workload/decide_managed.ts";
import { decideStages } from "../../../../src/controllers/workload/rotation/stages.ts";
import { blocked, noted, pending } from "../../../../src/runtime/result.ts";
import { native } from "../../../support/objects.ts";
import { deployment, reads } from "../../../support/workloads.ts";
import { baselineIn, consumerOf, DB, driftOf, followedIn, HEALTHY, STUCK } from "./fixtures.ts";

export const NOW = Date.parse("2026-01-01T12:00:00Z");
export const SOURCE = { kind: "Secret", namespace: "a", name: "db" };
export const ROOT = "Secret/a/db";
export const CRASHING = { ...blocked("Crashing", "It crashes"), suspectsValue: true };
export const sourceAt = (resourceVersion) => ({ metadata: { resourceVersion }, writtenAt: NOW / 1000 });

/** Consumers w0, w1, … of one staged source, in that order. Between passes, nothing is kept but their baselines. */
export class Rotation {
  value = "one";
  restarts = [];
  absentees = [];
  unwritable = new Map();

  constructor(apps, policy = {}) {
    this.policy = {
      ref: SOURCE,
      key: ROOT,
      root: ROOT,
      object: sourceAt("2"),
      soaks: true,
      batch: 1,
      soak: 30_000,
      problems: [],
      via: ["Secret/db"],
      copyLag: 0,
      ...policy,
    };
    this.apps = apps.map((app, order) => ({ name: `w${order}`, order, running: "one", healthyFor: 60_000, ...app }));
    for (const app of this.apps) app.baseline = this.state(app).drift.kept;
  }

  state(app) {
    const { name, order, baseline, healthyFor, broken, wait = 0, policy, condition, alsoBehind, annotated, foreign } =
      app;
    const annotations = { ...native({ "restart": "true", "rollout-order": `${order}`, ...annotated }), ...foreign };
    const healthy = healthyFor !== undefined && !broken;
    const consumer = consumerOf(deployment("a", name, reads.all(DB), annotations), {
      baseline,
      status: healthy ? HEALTHY : broken ? { ...HEALTHY, availableReplicas: 0 } : STUCK,
    });
    const objects = { "Secret/db": { password: this.value } };
    return {
      consumer,
      dependencies: followedIn(consumer, objects).map((each) => ({
        ...each,
        root: ROOT,
        rotations: [],
        unproven: [],
        unaware: [],
        shield: app.shield,
      })),
      pods: [],
      failedIn: [],
      delays: [],
      drift: driftOf(consumer, objects),
      policies: [policy, ...alsoBehind ? [alsoBehind] : []].map((each) => ({
        ...this.policy,
        rotation: this.value,
        ...each,
      })),
      condition: condition ?? (healthy ? noted("Healthy", "") : pending("RollingOut", "")),
      wait,
      timers: [],
      soaked: healthy && baseline?.restart?.holding ? healthyFor : undefined,
      hasRecovered: !baseline?.restart?.holding,
    };
  }

  stages(summaries, now) {
    return decideStages(ROOT, { summaries, absentees: this.absentees, unwritable: this.unwritable }, now);
  }

  /** What the consumers' keys and the rotation's key decide, as one result. */
  pass(now = NOW) {
    const own = this.apps.toReversed().map((app) => decideManaged(this.state(app), "enforce", now));
    const summaries = own.flatMap(({ summary }) => summary?.data ?? []);
    const stages = this.stages(summaries, now);
    const all = (field) => [...own, stages].flatMap((result) => result[field] ?? []);
    const least = (field) => all(field).length > 0 ? Math.min(...all(field)) : undefined;
    return {
      changes: stages.changes.length > 0 ? stages.changes : all("changes"),
      conditions: all("conditions"),
      postponed: all("postponed"),
      requeueAfter: least("requeueAfter"),
      stalledSince: least("stalledSince"),
    };
  }

  /** Makes passes until one changes nothing, and returns that one. */
  run(now = NOW) {
    for (let pass = 0; pass < 100; pass++) {
      const plan = this.pass(now);
      if (plan.changes.length === 0) return plan;
      for (const change of plan.changes) {
        const app = this.apps.find(({ name }) => name === change.object.name);
        app.baseline = baselineIn(change);
        if (change.action !== "restart") continue;
        Object.assign(app, { running: this.value, healthyFor: undefined });
        this.restarts.push(app.name);
      }
    }
    assert.fail("It does not converge");
  }

  set(value) {
    this.value = value;
    return this.run();
  }

  /** Those that can be healthy on their value have been so for the soak time. */
  soak(apps = this.apps) {
    for (const app of apps) if (!app.running.startsWith("wrong")) app.healthyFor = this.policy.soak;
    return this.run();
  }
}
