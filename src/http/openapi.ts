import { toJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { TraceNodeSchema } from "../query/schema.ts";
import { VERSION } from "../version.ts";
import { ErrorSchema, type Operation, OPERATIONS } from "./operations.ts";

/** The one schema that refers to itself, and so needs a name. */
const definitions = { TraceNode: TraceNodeSchema };

function converted(schema: v.GenericSchema): ReturnType<typeof toJsonSchema> {
  return toJsonSchema(schema, {
    target: "draft-2020-12",
    errorMode: "ignore",
    definitions,
    overrideRef: ({ referenceId }) => `#/components/schemas/${referenceId}`,
    // A parameter is a string in OpenAPI, so the bounds of the number that it is parsed into are left out.
    overrideAction: ({ valibotAction: { type }, jsonSchema: { minimum: _min, maximum: _max, ...rest } }) =>
      type === "min_value" || type === "max_value" ? rest : undefined,
  });
}

function inline(schema: v.GenericSchema): Record<string, unknown> {
  const { $schema: _schema, $defs: _defs, ...rest } = converted(schema);
  return rest;
}

function reply(description: string, schema?: v.GenericSchema): unknown {
  return { description, content: schema && { "application/json": { schema: inline(schema) } } };
}

function describeOperation(operationId: string, { path, summary, query, replies }: Operation): unknown {
  const guarded = path.startsWith("/v1/");
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: "path",
    required: true,
    schema: { type: "string" },
  }));
  const inQuery = Object.entries(query?.entries ?? {}).map(([name, entry]) => {
    const { description, default: fallback, ...schema } = inline(entry);
    // A required parameter may have a default, only so that leaving it out gives a clear error.
    const required = !v.is(entry, undefined);
    return { name, in: "query", description, required, schema: required ? schema : { ...schema, default: fallback } };
  });
  const responses = Object.entries(replies).map(([code, [description, schema]]) => [code, reply(description, schema)]);
  return {
    operationId,
    summary,
    security: guarded ? [{ token: [] }] : [],
    parameters: [...inPath, ...inQuery],
    responses: { ...Object.fromEntries(responses), default: guarded ? reply("An error", ErrorSchema) : undefined },
  };
}

export function openApiDocument(): object {
  const paths: Record<string, Record<string, unknown>> = {};
  for (const [id, operation] of Object.entries(OPERATIONS)) {
    (paths[operation.path.replace(/:(\w+)/g, "{$1}")] ??= {})[operation.method] = describeOperation(id, operation);
  }
  return {
    openapi: "3.1.0",
    info: { title: "keywake", version: VERSION, license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: converted(ErrorSchema).$defs,
    },
  };
}
