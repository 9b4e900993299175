import { Tracer } from "../../query/tracer.ts";
import { withManager } from "../cluster.ts";
import type { Query } from "../query.ts";
import { renderStatus } from "../render/trace.ts";

export const STATUS: Query = {
  name: "status",
  description: "List all that is not Current, and why",
  epilogue: "\nExamples:\n  keywake status\n  keywake status -o json",
  async run({ given, env, paint }) {
    const status = await withManager(given, env, (manager) => new Tracer(manager).status());
    return { json: status, lines: [renderStatus(status, paint)] };
  },
};
