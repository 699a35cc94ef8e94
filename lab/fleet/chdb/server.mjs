// usage: node server.mjs DIRECTORY PORT
// Puts ClickHouse's HTTP interface, as far as a hub uses it, in front of the current ClickHouse that chdb embeds.
// Statements and settings reach it unchanged. Only the rows of an insert go by way of a file.
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

import chdb from "chdb";

const [directory, port] = process.argv.slice(2);
const session = new chdb.Session(`${directory}/data`);
const NOT_SETTINGS = new Set(["query", "query_id", "buffer_size", "wait_end_of_query"]);
const settings = new Map();

async function run(parameters, body) {
  for (const [name, value] of parameters) {
    if (!NOT_SETTINGS.has(name) && settings.get(name) !== value) {
      session.query(`SET ${name} = '${value}'`);
      settings.set(name, value);
    }
  }
  let statement = body.toString();
  if (parameters.has("query")) {
    writeFileSync(`${directory}/rows`, body);
    statement = parameters.get("query").replace(/ FORMAT \w+$/, ` FROM INFILE '${directory}/rows'$&`);
  }
  return (await session.queryAsync(statement, { format: "TabSeparated" })).bytes();
}

// A session runs one statement at a time.
let queue = Promise.resolve();

createServer(async (request, response) => {
  const parameters = new URL(request.url, "http://localhost").searchParams;
  const body = await buffer(request).catch(() => Buffer.alloc(0));
  queue = queue
    .then(() => run(parameters, body))
    .then(
      (bytes) => response.end(bytes),
      (error) => response.writeHead(500).end(error.message),
    );
}).listen(Number(port), "127.0.0.1");
