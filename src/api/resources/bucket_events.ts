import { RE2JS } from "re2js";
import { UserError } from "../../errors.ts";
import { suggestion } from "../suggest.ts";
import { quote } from "../text.ts";

// What a BucketNotification may select: events, and filters on the object.

const FAMILIES = {
  ObjectCreated: ["*", "Put", "Post", "Copy", "CompleteMultipartUpload"],
  ObjectRemoved: ["*", "Delete", "DeleteMarkerCreated"],
  ObjectLifecycle: ["*"],
  "ObjectLifecycle:Expiration": ["*", "Current", "NonCurrent", "DeleteMarker", "AbortMultipartUpload"],
  "ObjectLifecycle:Transition": ["*", "Current", "NonCurrent"],
  LifecycleExpiration: ["*", "Delete", "DeleteMarkerCreated"],
  ObjectSynced: ["*", "Create", "Delete", "DeletionMarkerCreated"],
  Replication: ["*", "Create", "Delete", "DeletionMarkerCreated"],
  ObjectRestore: ["*", "Post", "Completed", "Delete"],
};

const EVENTS = [
  ...Object.entries(FAMILIES).flatMap(([family, names]) => names.map((name) => `s3:${family}:${name}`)),
  "s3:LifecycleTransition",
];

export const DEFAULT_EVENTS = ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"];

/** Well below the 100,000 states at which the C++ library gives up. */
const LARGEST_PROGRAM = 10_000;
/** Text outside ASCII, a special group, a rare escape, and what C++ reads as a POSIX class within brackets. */
const NOT_IN_CPP = /[^ -~]|\(\?(?!:)|\\[^dDsSwWbBx]|\[[^\]]*\[[.:=]/;

/** Headers that people take for metadata. */
const STANDARD_HEADER = /^(x-amz-(?!meta-)|content-(type|length|encoding|language|disposition)$|cache-control$)/;
/** A regex that was written to be searched for, such as `\.jpg$` or `^images/`. */
const PART_OF_A_KEY = /^\\\.[\w?|()]+\$?$|^\^[\w/-]+\/$/;

export function parseEvent(text: string): string {
  const written = text.replace(/^(s3:)?/i, "s3:");
  const event = EVENTS.find((each) => each.toLowerCase() === written.toLowerCase());
  if (event !== undefined) return event;
  throw new UserError(
    `${quote(text)} is not an event; ${suggestion(written, EVENTS, "write s3:ObjectCreated:*, say")}`,
  );
}

/** The gateway compares the name with the header's in lower case, so any other spelling would match nothing. */
export function parseMetadataName(text: string): string {
  if (!/^[\w.-]+$/.test(text)) {
    throw new UserError(`${quote(text)} is not the name of a header; write it like x-amz-meta-color`);
  }
  const name = text.toLowerCase();
  if (STANDARD_HEADER.test(name)) {
    throw new UserError(
      `${quote(text)} would match nothing, as the gateway compares only x-amz-meta- headers; name one`,
    );
  }
  if (name.includes("_")) {
    throw new UserError(`${quote(text)} would match nothing, as the gateway reads "_" in a header as "-"; write "-"`);
  }
  return name.replace(/^(?!x-amz-)/, "x-amz-meta-");
}

/** Refuses common mistakes that the gateway accepts but that match no ordinary key. A regex can still express each. */
export function checkKeyRule(name: string, value: string): void {
  const refuse = (why: string) => new UserError(`the ${name} ${quote(value)} ${why}`);
  if (name === "regex") {
    checkRegex(value);
    if (PART_OF_A_KEY.test(value)) throw refuse(`must match the whole key; add ".*" for the rest of it`);
  } else if (value.includes("*")) {
    throw refuse(`is compared letter for letter; leave out the "*", or use a regex`);
  } else if (name === "prefix" && value.startsWith("/")) {
    throw refuse(`begins with "/", and keys do not; leave it out, or use a regex if yours do`);
  }
}

/**
 * Ceph 16 stores any pattern, and radosgw aborts at the next upload if `std::regex` cannot compile it. So a pattern
 * must be in the syntax that strict ECMAScript and RE2 share, less the additions that C++ lacks.
 */
function checkRegex(pattern: string): void {
  // Strict ECMAScript refuses a needless escape such as "\-", which C++ takes.
  const plain = pattern.replace(
    /\\([ -~])/g,
    (escape, character: string) => /[a-z0-9]/i.test(character) ? escape : `\\x${character.charCodeAt(0).toString(16)}`,
  );
  if (!NOT_IN_CPP.test(plain) && compiles(plain)) return;
  throw new UserError(
    `${quote(pattern)} is not a regular expression that the gateway is sure to compile; write it like ".*\\.jpe?g", ` +
      "in ASCII and without flags, lookarounds, back references, named groups or large counts",
  );
}

function compiles(pattern: string): boolean {
  try {
    new RegExp(pattern, "u");
    return RE2JS.compile(pattern).programSize() <= LARGEST_PROGRAM;
  } catch {
    return false;
  }
}
