/**
 * Says why a 200 is false, or nothing if it is true. It is true if its whole promise held at one moment between the
 * request and the reply.
 */
export function whyFalse({ source, ofOwner, strict, askedAt, answeredAt, reply }, consumers) {
  const unfinished = ofOwner && source.owner.whyUnfinished(askedAt);
  if (unfinished) return unfinished;

  const isListed = (advisory, namespace, name) =>
    !strict &&
    reply.advisories.some((item) => item.advisory === advisory && item.namespace === namespace && item.name === name);

  const objectionsAt = (moment) => {
    const allowed = source.valuesBetween(askedAt, moment);
    // If a write was on its way as the request left, only the restarts after that write are surely for the value.
    const since = source.valuesBetween(askedAt, askedAt).at(-1).from;
    const objections = [];
    const restarted = [];
    for (const copy of source.copies.lacking(allowed.map(({ value }) => value), askedAt, moment)) {
      objections.push(`the copy ${copy} lacked the value`);
    }
    for (const workload of consumers) {
      const { namespace, name } = workload.ref.metadata;
      for (const { pod, value, reportedAt, until } of workload.containers) {
        if (moment < reportedAt || moment >= until || allowed.some((each) => each.value === value)) continue;
        if (isListed("unproven", namespace, name) && mayHaveGoneUnseen(value, workload)) continue;
        objections.push(`pod ${namespace}/${pod} ran on another value`);
      }
      const restart = workload.restarts.findLast(({ at }) => at >= since && at <= moment);
      if (!restart || restart.undone) continue;
      restarted.push(workload);
      if (restart.excused && isListed("unhealthy", namespace, name)) continue;
      if (!workload.wasHealthy(moment)) objections.push(`${workload.name} was not healthy`);
      else if (soakEnd(workload, restart) > moment) objections.push(`${workload.name} had not soaked`);
    }
    if (restarted.length > 0 && !restarted.some((workload) => workload.wasHealthy(moment))) {
      objections.push("no restarted consumer was healthy");
    }
    return objections;
  };

  // The promise can begin to hold only at one of these.
  const moments = [
    ...source.values.map(({ from }) => from),
    ...source.copies.moments,
    ...consumers.flatMap((workload) => [
      ...workload.containers.map(({ until }) => until),
      ...workload.health.map(({ at }) => at),
      ...workload.restarts.map((restart) => soakEnd(workload, restart)),
    ]),
  ].filter((moment) => moment > askedAt && moment < answeredAt);
  if ([askedAt, ...moments].some((moment) => objectionsAt(moment).length === 0)) return undefined;
  return objectionsAt(answeredAt).join(", ") || undefined;
}

/**
 * Whether the value was replaced before keywake followed the workload, or else a user put it into what the workload
 * reads and an earlier one came back. That leaves no trace unless keywake was watching. Any other change is there to be
 * seen, so no pod that has missed one may pass as old history.
 */
export function mayHaveGoneUnseen(value, { input, source, followedAt }) {
  if (source.values.some((each, at) => each.value === value && source.values[at + 1]?.from < followedAt)) return true;
  const values = source.values.map((each) => each.value);
  if (input !== source.ref) return !values.includes(value);
  return values.some((each, at) =>
    each === value && values.slice(0, at).some((earlier) => earlier !== value && values.includes(earlier, at))
  );
}

/** A soak begins when the restarted workload is healthy. A container that exits before its end undoes it. */
function soakEnd({ health, containers, source: { soak } }, restart) {
  const crashes = containers.map(({ crashReportedAt }) => crashReportedAt);
  const ends = health.filter(({ healthy, generation }) => healthy && generation >= restart.generation)
    .map(({ at }) => at + soak);
  return ends.find((end) => !crashes.some((at) => at > end - soak && at < end)) ?? Infinity;
}
