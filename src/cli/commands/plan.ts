import type { Command } from "commander";
import { CONTROLLERS } from "../../controllers/all.ts";
import { plan } from "../../query/plan/plan.ts";
import { addClusterFlags, withCluster } from "../cluster.ts";
import { type Environment, readFlags } from "../flag.ts";
import { OUTPUT_FLAGS } from "../flags.ts";
import type { Output } from "../output.ts";
import { painter } from "../render/paint.ts";
import { renderPlan } from "../render/plan.ts";

const AFTERWORD = `
It needs to read Secrets, and shows no value. The exit code is 0 for nothing to do, 2 for changes and 1 for an error.

Examples:
  keywake plan
  keywake plan --namespaces platform,team-a -o json`;

export function addPlanCommand(program: Command, env: Environment, output: Output): void {
  const command = program.command("plan")
    .description("Show what run would do now, and write nothing")
    .addHelpText("after", AFTERWORD)
    .action(async (given: Record<string, unknown>) => {
      const { output: format } = readFlags(OUTPUT_FLAGS, given, env);
      const result = await withCluster(
        given,
        env,
        (cluster) => plan({ ...cluster, controllers: CONTROLLERS, onProgress: output.showProgress }),
      )
        .finally(() => output.showProgress?.(""));
      output.writeOut(
        format === "json" ? JSON.stringify(result, undefined, 2) : renderPlan(result, painter(output.colour)),
      );
      output.exitCode = result.changes.length > 0 ? 2 : 0;
    });
  addClusterFlags(command, [OUTPUT_FLAGS]);
}
