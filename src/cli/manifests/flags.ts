import * as v from "valibot";
import { boolean } from "../../api/values.ts";
import type { FlagGroup } from "../flag.ts";

export const MANIFEST_FLAGS = {
  title: "Manifests",
  flags: {
    filename: {
      value: "<file>",
      short: "f",
      help: "show what applying this file or folder would set off; - is stdin",
      schema: v.pipe(v.string(), v.transform((text) => text.split(",").map((path) => path.trim()))),
      list: true,
    },
    recursive: { short: "R", help: "read the subfolders of a folder too", schema: boolean, fallback: "false" },
  },
} satisfies FlagGroup;
