import { SECRET } from "../../api/kinds/core.ts";
import { refTo } from "../../api/ref.ts";
import { BACKUP_SESSION } from "../../api/resources/backup_session.ts";
import { REPOSITORY } from "../../api/resources/repository.ts";
import { RESTORE_SESSION } from "../../api/resources/restore_session.ts";
import { blocked, type Condition, pending, type Result } from "../../runtime/result.ts";
import { readsBeforeGone, recordEndedJobs } from "./active_jobs.ts";
import { decideBackup } from "./backup.ts";
import { decideConfiguration } from "./configuration.ts";
import { JobLocks } from "./job_locks.ts";
import { secretLinks } from "./command_secrets.ts";
import { type Observed, type ObservedRepository, usersOfRepository } from "./observed.ts";
import { reportInvalid, reportRepository } from "./repository.ts";
import { RepositoryState } from "./repository_state.ts";
import { decideRestore } from "./restore.ts";
import { ResultBuilder } from "./result_builder.ts";
import { advanceTasks } from "./tasks.ts";

/** Decides for one location group. Restores get the locks first, then the repository's tasks, then backups. */
export function decide(observed: Observed, now: number): Result {
  const { synced, unreadable, repositories, image } = observed;
  if (!synced) return stopped(repositories, pending("Syncing", "keywake is reading the cluster"));
  if (unreadable) {
    return stopped(repositories, blocked("Forbidden", `keywake cannot read ${unreadable}; its log names the rule`));
  }
  const result = new ResultBuilder(now);
  const locks = new JobLocks(observed);
  const contexts = repositories.map((each) => {
    const { repository, passwords } = each;
    const context = { ...each, result };
    const repo = repository?.spec && passwords &&
      new RepositoryState(context, repository, repository.spec, passwords, image, locks);
    return { ...context, repo, users: usersOfRepository(each) };
  });
  const repos = contexts.flatMap(({ repo }) => repo ?? []);
  for (const repo of repos) {
    repo.siblings = repos.filter((other) => other !== repo && other.location.id === repo.location.id);
  }
  for (const context of contexts) {
    const { repository, repo } = context;
    const status = repo?.status ?? { ...repository?.status };
    recordEndedJobs(status, context, context.users);
    if (repository && !repo) reportInvalid(repository, status, result);
  }

  for (const context of contexts) for (const restore of context.users.restores) decideRestore(restore, context);
  for (const repo of repos) advanceTasks(repo);
  for (const context of contexts) {
    for (const session of context.users.sessions) decideBackup(session, context);
    for (const configuration of context.users.configurations) decideConfiguration(configuration, context);
    if (context.repo) reportRepository(context.repo);
  }
  const { changes, conditions, requeueAfter } = result;
  return { changes, conditions, requeueAfter, confirm: repositories.flatMap(readsBeforeGone) };
}

/** Changes nothing, and gives the condition to every object that a trace could reach. */
function stopped(repositories: ObservedRepository[], condition: Condition): Result {
  const conditions = repositories.flatMap(({ namespace, name, repository, configurations, sessions, restores }) => {
    const secret = repository?.spec?.secretRef.name;
    const object = { kind: REPOSITORY.kind, namespace, name };
    return [
      ...secret ? [{ object, source: { kind: SECRET.kind, namespace, name: secret } }] : [],
      ...configurations.flatMap(secretLinks),
      ...sessions.map((each) => ({ object: refTo(BACKUP_SESSION.kind, each) })),
      ...restores.map((each) => ({ object: refTo(RESTORE_SESSION.kind, each) })),
    ].map((link) => ({ ...link, ...condition, warn: condition.state === "Blocked" && secret ? object : undefined }));
  });
  return { changes: [], conditions };
}
