// A request as a curl command for a POSIX shell.

import { address, hasKey } from "../api.js";
import { uploads } from "../data/uploads.js";
import { button, element } from "../dom.js";
import { addressed, forReport } from "./answers.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curlPanel({ endpoint, body }) {
  const command = element("pre", {}, curlCommand(endpoint, body));
  const copy = button("Copy", copyCommand, { "aria-live": "polite" });
  async function copyCommand() {
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      copy.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP, except on localhost.
      copy.textContent = "Press Ctrl+C";
    }
  }
  return element("div", { class: "curl" }, element("h3", {}, "The same request with curl"), copy, command);
}

/** The key is never written out. A file goes by its name, so that the command outlasts the stored copy. */
function curlCommand(endpoint, fields) {
  const { path, body } = addressed(endpoint, forReport(endpoint, fields));
  const headers = [!endpoint.makesDataset && "Accept: text/plain", endpoint.isAlwaysJob && "Prefer: wait=60"].filter(
    Boolean,
  );
  const lines = [`curl ${quoted(address(path))}`, ...headers.map((line) => `-H ${quoted(line)}`)];
  if (hasKey()) lines.push('-H "Authorization: Bearer $ESTIMAND_API_KEY"');
  const upload = endpoint.takesFiles && uploads.get(body.data);
  const content = upload
    ? formArguments(body, upload)
    : ["-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(body))}`];
  return [...lines, ...content].join(" \\\n  ");
}

// -F reads @, < and ; in a value as its own syntax. --form-string does not, nor does -F inside double quotes.
function formArguments({ data, ...fields }, { file, read }) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const entries = Object.entries(Object.keys(read).length ? { read, ...fields } : fields);
  return [
    `-F ${quoted(`data=@"${file.name.replace(/["\\]/g, "\\$&")}"`)}`,
    ...entries.map(([name, value]) => `--form-string ${quoted(`${name}=${text(value)}`)}`),
  ];
}
