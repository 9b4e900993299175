import * as logtape from "@logtape/logtape";

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export const LOG_FORMATS = ["text", "json"] as const;
export type LogLevel = typeof LOG_LEVELS[number];
export type Fields = Record<string, unknown>;

/** The message is plain text. An `Error` in `fields.error` is logged with its stack. */
export type Logger = Record<LogLevel, (message: string, fields?: Fields) => void>;

interface LoggingOptions {
  level: LogLevel;
  format: typeof LOG_FORMATS[number];
  /** Takes each record without its final newline. The default writes to stderr. */
  write?: (record: string) => void;
}

const ROOT = "keywake";

/** Loggers are silent until `configureLogging` has been called. */
export function getLogger(name: string): Logger {
  const logger = logtape.getLogger([ROOT, name]);
  const at = (level: logtape.LogLevel) => (message: string, fields: Fields = {}) => {
    if (!logger.isEnabledFor(level)) return;
    // A ready-made record, because LogTape's own methods would read braces in the message as placeholders.
    logger.emit({ level, message: [message], rawMessage: message, properties: fields, timestamp: Date.now() });
  };
  return { debug: at("debug"), info: at("info"), warn: at("warning"), error: at("error") };
}

export function configureLogging({ level, format, write = (line) => console.error("%s", line) }: LoggingOptions): void {
  const render = format === "json" ? asJson : asText;
  logtape.configureSync({
    reset: true,
    sinks: { out: (record) => write(render(toEntry(record))) },
    loggers: [
      { category: ROOT, lowestLevel: level === "warn" ? "warning" : level, sinks: ["out"] },
      { category: ["logtape", "meta"], lowestLevel: "warning", sinks: ["out"] },
    ],
  });
}

type Entry = ReturnType<typeof toEntry>;

function toEntry({ timestamp, level, category, message, properties }: logtape.LogRecord) {
  return {
    time: new Date(timestamp).toISOString(),
    level: level === "warning" ? "warn" : level,
    logger: category.at(-1) ?? ROOT,
    message: message.join(""),
    fields: properties,
    stack: properties.error instanceof Error ? properties.error.stack : undefined,
  };
}

function asJson({ fields, stack, ...head }: Entry): string {
  const pairs = Object.entries({ ...head, ...fields, ...head, ...(stack && { stack }) })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${toJson(key)}:${toJson(value)}`);
  return escapeControls(`{${pairs.join(",")}}`);
}

function asText({ time, level, logger, message, fields, stack }: Entry): string {
  const pairs = Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => ` ${key}=${typeof value === "string" && /^[^\s"=]+$/.test(value) ? value : toJson(value)}`);
  const line = `${time} ${level.toUpperCase().padEnd(5)} ${logger}: ${message}${pairs.join("")}`;
  // The stack is indented, so that none of its lines can pass for a record.
  return [line, ...stack?.split("\n") ?? []].map(escapeControls).join("\n    ");
}

function toJson(value: unknown): string {
  try {
    return JSON.stringify(value, (_key, inner: unknown) => {
      if (inner instanceof Error) return inner.message;
      if (inner instanceof Set) return [...inner];
      return typeof inner === "bigint" ? String(inner) : inner;
    }) ?? "null";
  } catch {
    return '"(circular)"';
  }
}

/** Escapes line breaks, terminal controls and bidirectional marks, in a form that is valid inside a JSON string. */
function escapeControls(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
    (control) => control === "\n" ? "\\n" : `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
