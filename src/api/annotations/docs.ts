// The shape of the descriptions from which scripts/generate writes docs/annotations.md. They are plain literals that
// nothing in src/ reads, so the bundle leaves them out.

/** Describes an annotation, a label or a finalizer. Each text is Markdown. */
export interface KeyDoc {
  meaning: string;
  /** A page in docs/, with an optional anchor. */
  guide: string;
  /** The kinds that carry the key. By default, those for which `CARRIERS` lists it. */
  on?: string;
}

/** Describes an annotation that users set. */
export interface SettingDoc extends KeyDoc {
  value: string;
  default: string;
}

/** The descriptions of one topic's keys, by their names after the prefix. */
export interface TopicDocs {
  /** Annotations that users set. */
  settings?: Record<string, SettingDoc>;
  /** Annotations that keywake writes. */
  records?: Record<string, KeyDoc>;
  labels?: Record<string, Required<KeyDoc> & { value: string; setBy: "you" | "keywake" }>;
  finalizers?: Record<string, Required<KeyDoc>>;
}
