// What the OpenAPI document says can be run.

const NOT_ANALYSES = ["batches", "data", "models", "simulations"];

export function readCatalogue({ paths, components }) {
  /** With references followed, and "or null" dropped: an empty control leaves its field out. */
  function resolve({ $ref, anyOf, ...own }) {
    if ($ref) return { ...resolve(components.schemas[$ref.split("/").pop()]), ...own };
    const choices = anyOf?.filter(({ type }) => type !== "null");
    if (choices?.length === 1) return { ...resolve(choices[0]), ...own };
    if (choices) own.anyOf = choices;
    if (own.items) own.items = resolve(own.items);
    if (own.properties) {
      own.properties = Object.fromEntries(Object.entries(own.properties).map(([name, item]) => [name, resolve(item)]));
    }
    return own;
  }

  function endpoint(path) {
    const { tags, summary, description, requestBody } = paths[path].post;
    const body = requestBody.content["application/json"];
    const schema = resolve(body.schema);
    const { data, read, ...properties } = schema.properties;
    return {
      path,
      summary,
      description,
      topic: tags[0],
      schema: { ...schema, properties },
      example: body.example ?? schema.examples?.[0] ?? {},
      takesData: Boolean(data),
      takesFiles: "multipart/form-data" in requestBody.content,
      hasPlots: JSON.stringify(properties.include?.items ?? {}).includes('"plots"'),
    };
  }

  const endpoints = Object.keys(paths).filter((path) => paths[path].post?.requestBody).map(endpoint);
  return {
    analyses: endpoints.filter(({ topic }) => !NOT_ANALYSES.includes(topic)),
    simulation: endpoint("/v1/simulations"),
    readOptions: resolve(components.schemas.ReadOptions),
  };
}
