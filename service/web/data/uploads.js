// Storing a file as a dataset. The page keeps hold of the file, so that it can be read again in another way.

import { call, mistake, remove, route } from "../api.js";
import { addToLibrary, dropFromLibrary } from "./library.js";

const KEPT_SECONDS = 24 * 3600;

/** By dataset id: the `file`, its `read` options, when it `expires`, and whether a request `isUsed` to name it. */
export const uploads = new Map();

export async function upload(file, read, signal) {
  // A browser will not send a file that has changed since it was chosen, and calls that a failure of the network.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw mistake(
        `${file.name} has changed or moved since you chose it. Choose it again: your options and entries will stay.`,
      );
    });
  const body = new FormData();
  body.set("expires_in", KEPT_SECONDS);
  if (Object.keys(read).length) body.set("read", JSON.stringify(read));
  body.set("data", file);
  const dataset = await call("/v1/datasets", { body, signal });
  uploads.set(dataset.id, { file, read, expires: Date.now() + 1000 * (KEPT_SECONDS - 60) });
  addToLibrary("datasets", dataset);
  return dataset;
}

/** A reading that was replaced before anything ran on it would only clutter the menus. */
export function discardIfUnused(id) {
  if (!uploads.has(id) || uploads.get(id).isUsed) return;
  uploads.delete(id);
  dropFromLibrary("datasets", id);
  remove(route`/v1/datasets/${id}`).catch(() => {});
}
