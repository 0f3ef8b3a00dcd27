// What the OpenAPI document says can be run.

import { without } from "./values.js";

// Endpoints under any other tag are analyses.
const TOOLS = ["batches", "data", "models", "simulations", "tables"];
// The id in a path such as /v1/models/{id}/predict is a field of the form.
const MODEL = { type: "string", description: "A stored model. Fit one under Analyse, and press Store and score." };

export function readCatalogue({ paths, components }) {
  /** With references followed, and "or null" as the flag `nullable`: an empty control leaves its field out. */
  function resolve({ $ref, anyOf, ...own }) {
    if ($ref) return { ...resolve(components.schemas[$ref.split("/").pop()]), ...own };
    if (anyOf) {
      const kinds = anyOf.filter(({ type }) => type !== "null").map(resolve);
      const nullable = kinds.length < anyOf.length;
      return { ...(kinds.length === 1 ? kinds[0] : { anyOf: kinds }), ...own, nullable };
    }
    if (own.prefixItems) own.items = { anyOf: own.prefixItems.flatMap((item) => item.anyOf ?? item) };
    if (own.items) own.items = resolve(own.items);
    if (typeof own.additionalProperties === "object") own.additionalProperties = resolve(own.additionalProperties);
    if (own.properties) {
      own.properties = Object.fromEntries(Object.entries(own.properties).map(([name, item]) => [name, resolve(item)]));
    }
    return own;
  }

  function endpoint(path) {
    const { tags, summary, description, requestBody, responses, parameters = [] } = paths[path].post;
    const body = requestBody.content["application/json"];
    const { properties, required = [], ...schema } = resolve(body.schema);
    const { data, ...form } = body.example ?? schema.examples?.[0] ?? {};
    const include = properties.include?.items;
    const model = path.includes("{id}") ? { model: MODEL } : {};
    return {
      path,
      name: path.replace("/v1/", ""),
      summary,
      description,
      topic: tags[0],
      schema: {
        ...schema,
        properties: { ...model, ...withoutPlots(without(properties, ["data", "read"])) },
        required: [...Object.keys(model), ...required],
      },
      example: { data: typeof data === "string" ? data : undefined, form },
      types: Object.keys((responses[200] ?? responses[201]).content),
      takesData: "data" in properties,
      needsData: required.includes("data"),
      takesFiles: "multipart/form-data" in requestBody.content,
      hasPlots: Boolean(include) && (choicesOf(include)?.includes("plots") ?? true),
      hasRows: choicesOf(include ?? {})?.includes("residuals") ?? false,
      makesDataset: 201 in responses,
      isAlwaysJob: 202 in responses,
      canBeJob: parameters.some(({ name }) => name === "Prefer"),
    };
  }

  const endpoints = Object.keys(paths)
    .filter((path) => paths[path].post?.requestBody)
    .map(endpoint);
  return {
    endpoints,
    analyses: endpoints.filter(({ topic }) => !TOOLS.includes(topic)),
    find: (wanted) => endpoints.find(({ name }) => name === wanted),
    readOptions: resolve(components.schemas.ReadOptions),
  };
}

export function choicesOf(schema) {
  if (schema.type === "boolean") return [true, false];
  return "const" in schema ? [schema.const] : schema.enum;
}

export const omitting = (schema, names) => ({ ...schema, properties: without(schema.properties, names) });

/** The page always draws the plots, so no form offers them. */
function withoutPlots(properties) {
  const choices = choicesOf(properties.include?.items ?? {})?.filter((choice) => choice !== "plots");
  if (!choices) return properties;
  if (!choices.length) return without(properties, ["include"]);
  return { ...properties, include: { ...properties.include, items: { enum: choices } } };
}
