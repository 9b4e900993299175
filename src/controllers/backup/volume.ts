import type { BackupConfiguration, ConfigurationSpec } from "../../api/resources/backup_configuration.ts";
import { BACKUP_SESSION, type BackupSession, type VolumeResult } from "../../api/resources/backup_session.ts";
import { invalidSpec } from "../../model/status.ts";
import { blocked, type Condition } from "../../runtime/result.ts";
import { isRegistered } from "./ledger.ts";
import { ACCEPT_ANNOTATION, backupJobName, CLAIM_LABEL, configurationTag, hostOf } from "./names.ts";
import { place } from "./placement.ts";
import { waitingFor } from "./plan.ts";
import { resultOf } from "./report.ts";
import { claimDeleted, jobDeleted, progressOf, runIn } from "./run.ts";
import { acceptCommand, Countdown, launch, type Scene } from "./sessions.ts";
import { accessFor, withGrace } from "./store.ts";
import { inTurn, isFinished, named, type Site } from "./world.ts";

/** The next state of one volume of a BackupSession. `takeRoom` says whether another Job may start. */
export function advanceVolume(
  session: BackupSession,
  volume: VolumeResult,
  scene: Scene,
  takeRoom: () => boolean,
): VolumeResult {
  const { site, plan } = scene;
  const { claim } = volume;
  const name = backupJobName(session, claim);
  const run = runIn(site, name);
  const progress = progressOf(run, site, plan);
  const as = (phase: VolumeResult["phase"], { reason, message }: Condition) => ({ claim, phase, reason, message });
  switch (progress.state) {
    case "active": {
      // Its pod would mount the new claim, and pass that off as the old one.
      const replaced = run.job?.metadata.labels[CLAIM_LABEL] !== named(site.claims, claim)?.metadata.uid;
      return replaced ? as("Failed", claimDeleted(claim)) : as("Running", progress.condition);
    }
    case "succeeded":
      // Success is told only once a restore would trust the snapshot.
      return isRegistered(site, name) ? volume : { claim, phase: "Succeeded", ...resultOf(progress.report) };
    case "failed": {
      const foreign = progress.report?.reason === "ForeignSnapshots";
      return as("Failed", foreign ? foreignSnapshots(site, claim, progress.report?.snapshot) : progress.condition);
    }
    case "absent": {
      const condition = volume.phase === "Running" ? jobDeleted(name) : start(session, claim, scene, takeRoom);
      return as(condition.state === "Blocked" ? "Failed" : "Pending", condition);
    }
  }
}

function start(session: BackupSession, claimName: string, scene: Scene, takeRoom: () => boolean): Condition {
  const { site, store, plan } = scene;
  const since = session.status.startTime ?? plan.time;
  const [configuration, spec] = [configurationOf(session, site), specOf(session, site)];
  if ("state" in spec) return spec;
  const countdown = new Countdown(since, spec.timeout, plan);

  const password = accessFor(site, store, since, plan);
  if (typeof password !== "string") return countdown.bound(password);
  const placement = place(site, [claimName, store?.spec.pvc?.name]);
  if ("state" in placement) return countdown.bound(withGrace(placement, since, plan));
  const claim = named(site.claims, claimName);
  if (!store || !configuration || claim?.status.phase !== "Bound") {
    const unbound = blocked("VolumeNotFound", `Claim ${claimName} is bound to no volume, so it holds no data yet`);
    return countdown.bound(withGrace(unbound, since, plan));
  }
  const restoring = restoreInTheWay(site, claimName, claim.metadata.uid);
  if (restoring) return countdown.bound(restoring);
  if (countdown.left === 0 || !takeRoom()) return countdown.bound(waitingFor("its turn"));
  const name = backupJobName(session, claimName);

  const { uid, annotations } = claim.metadata;
  return launch(store, plan, {
    name,
    owner: { kind: BACKUP_SESSION, object: session },
    work: {
      task: "backup",
      host: hostOf(site.namespace, claimName),
      tag: configurationTag(configuration),
      claimUid: uid,
      accepted: annotations[ACCEPT_ANNOTATION]?.trim().toLowerCase() === uid,
      run: name,
      exclude: spec.exclude ?? [],
    },
    password,
    deadline: countdown.left,
    placement,
    claim: claimName,
    settings: spec,
  });
}

/** A volume that is half restored must not become the latest, and nor may one that a restore is choosing from. */
function restoreInTheWay({ restores }: Site, claim: string, uid: string): Condition | undefined {
  const active = restores.find((restore) =>
    !isFinished(restore) && [restore.spec?.target.name, restore.spec?.source?.name].includes(claim)
  );
  if (active) return waitingFor(`RestoreSession ${active.metadata.name}`);
  const last = inTurn(restores).findLast(({ status }) =>
    status.claimUid === uid && (status.incomplete || status.snapshot)
  );
  if (!last?.status.incomplete) return undefined;
  const message = `RestoreSession ${last.metadata.name} failed and may have left it half restored; restore it again, ` +
    "or delete that session to back it up as it is";
  return blocked("IncompleteRestore", message);
}

function foreignSnapshots(site: Site, claim: string, snapshot = ""): Condition {
  return blocked(
    "ForeignSnapshots",
    `Its latest snapshot, ${snapshot.slice(0, 8)}, came from an earlier claim of this name, and a backup of this one ` +
      `could push it out; restore it with a RestoreSession, or accept the new contents with: ` +
      acceptCommand(site, claim),
  );
}

export function configurationOf({ spec }: BackupSession, site: Site): BackupConfiguration | undefined {
  return named(site.configurations, spec?.configuration);
}

export function specOf(session: BackupSession, site: Site): ConfigurationSpec | Condition {
  if (session.spec === undefined) return invalidSpec(session);
  const configuration = configurationOf(session, site);
  const subject = `BackupConfiguration ${session.spec.configuration}`;
  return configuration?.spec ??
    (configuration
      ? blocked("InvalidConfiguration", `${subject} is not valid: ${configuration.problem}`)
      : blocked("ConfigurationNotFound", `${subject} does not exist; create it in this namespace`));
}
