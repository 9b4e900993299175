import { PREFIX } from "../api/annotations/field.ts";
import { checkAnnotations } from "../api/annotations/read.ts";
import { type Kind, transform } from "../api/kind.ts";
import { NAMESPACE } from "../api/kinds/core.ts";
import { CRDS } from "../api/resources/all.ts";
import { serves, type Settings } from "../api/settings.ts";
import type { AdmissionRequest, AdmissionResult, Submitted } from "./review.ts";
import { SUBJECTS } from "./subjects.ts";

/**
 * Refuses what the controllers would report, in their words. Only a mistake that the request brings in is refused, so
 * that an object which has one already can still be edited, and its finalizers removed.
 */
export function validate(request: AdmissionRequest, settings: Settings): AdmissionResult {
  const { object, oldObject } = request;
  const namespace = request.kind.kind === NAMESPACE.kind ? object?.metadata.name ?? "" : request.namespace;
  if (!object || (namespace !== "" && !serves(settings, namespace))) return {};
  const { mistakes, warnings } = check(request, object, settings);
  if (mistakes.length === 0) return { warnings };
  // Nobody reads the refusal of what a controller creates, such as a CronJob's Job: it would just never run.
  const inherited = object.metadata.ownerReferences?.some(({ controller }) => controller) ? mistakes : [];
  const known = oldObject ? check(request, oldObject, settings).mistakes : inherited;
  return {
    refusal: mistakes.filter((each) => !known.includes(each)).join(". ") || undefined,
    warnings: [...mistakes.filter((each) => known.includes(each)), ...warnings],
  };
}

function check(
  request: AdmissionRequest,
  object: Submitted,
  settings: Settings,
): { mistakes: string[]; warnings: string[] } {
  const isRequested = ({ group, kind }: Kind) => group === request.kind.group && kind === request.kind.kind;
  const resource = CRDS.find(isRequested);
  if (resource !== undefined) return { mistakes: [transform(resource, object).problem ?? []].flat(), warnings: [] };
  const subject = SUBJECTS.find(({ kind }) => isRequested(kind));
  if (subject === undefined) return { mistakes: [], warnings: [] };

  const { malformed, unknown } = checkAnnotations(
    subject.carrier,
    transform(subject.kind, object).metadata.annotations,
  );
  const issues = subject.issues(object, settings).filter(({ level }) => level !== "different");
  // An unknown key may be a newer keywake's, and other tools' annotations are not keywake's to refuse.
  const refused = issues.filter(({ level, message }) =>
    level === "invalid" && message.toLowerCase().startsWith(PREFIX) && !unknown.includes(message)
  );
  const mistakes = new Set([...malformed, ...refused.map(({ message }) => message)]);
  const warnings = new Set([...unknown, ...issues.map(({ message }) => message)]);
  return { mistakes: [...mistakes], warnings: [...warnings].filter((each) => !mistakes.has(each)) };
}
