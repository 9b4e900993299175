import { BACKUPS_FOR, CONSENT_FIELDS } from "../../api/annotations/backup.ts";
import { readAnnotations } from "../../api/annotations/read.ts";
import type { PodSettings } from "../../api/resources/backup_fields.ts";
import { settingsIn } from "../../model/backup/job.ts";
import { blocked, type Condition, pending } from "../../runtime/result.ts";
import type { ObservedRepository } from "./observed.ts";

/**
 * A Job's pod settings, or why it may not run. A ServiceAccount has to consent, since it may carry cloud permissions
 * that anyone who can write a backup resource would otherwise get.
 */
export function settingsFor(context: ObservedRepository, own?: PodSettings): PodSettings | Condition {
  const { namespace, name: repository, accounts } = context;
  const settings = settingsIn(own, context.repository?.spec);
  const { serviceAccountName: name = "default" } = settings;
  if (name === "default") return settings;
  if (accounts === "syncing") return pending("Syncing", "keywake is reading the ServiceAccounts");
  if (accounts === "forbidden") {
    return blocked("Forbidden", "keywake cannot read serviceaccounts; its log names the rule");
  }
  const account = accounts.find(({ metadata }) => metadata.name === name);
  if (!account) return blocked("ServiceAccountNotFound", `ServiceAccount ${name} does not exist; create it`);
  const { values, problems: [problem] } = readAnnotations(
    "ServiceAccount",
    CONSENT_FIELDS,
    account.metadata.annotations,
  );
  const consent = values["backups-for"];
  if (consent?.matches(repository)) return settings;
  const list = [...consent?.entries.filter((entry) => entry !== `!${repository}`) ?? [], repository].join();
  return blocked(
    "ServiceAccountNotAllowed",
    `ServiceAccount ${name} has not consented to the Jobs of Repository ${repository}${
      problem ? ` (${problem})` : ""
    }; ` +
      `its owner can run: kubectl -n ${namespace} annotate --overwrite serviceaccount ${name} '${BACKUPS_FOR}=${list}'`,
  );
}
