import type { Command } from "commander";
import { Tracer } from "../../query/tracer.ts";
import { addClusterFlags, withCluster, withEngine } from "../cluster.ts";
import { type Environment, readFlags } from "../flag.ts";
import { OUTPUT_FLAGS } from "../flags.ts";
import type { Output } from "../output.ts";
import { painter } from "../render/paint.ts";
import { renderCounts, renderItems } from "../render/trace.ts";

export function addStatusCommand(program: Command, env: Environment, output: Output): void {
  const command = program.command("status")
    .description("List all that is not Current, and why")
    .addHelpText("after", "\nExamples:\n  keywake status\n  keywake status -o json")
    .action(async (given: Record<string, unknown>) => {
      const { output: format } = readFlags(OUTPUT_FLAGS, given, env);
      const status = await withCluster(
        given,
        env,
        (cluster) => withEngine(cluster, (manager) => new Tracer(manager).status()),
      );
      const lines = [...renderItems(status.items, painter(output.colour)), renderCounts(status.counts)];
      output.writeOut(format === "json" ? JSON.stringify(status, undefined, 2) : lines.join("\n"));
    });
  addClusterFlags(command, [OUTPUT_FLAGS]);
}
