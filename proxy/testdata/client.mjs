// Prints the answer to one request, made with fetch: client.mjs METHOD URL BODY_FILE [HEADER...]
import { readFileSync } from "node:fs";

const [method, url, bodyFile, ...lines] = process.argv.slice(2);
const body = readFileSync(bodyFile);
const headers = lines.map((line) => line.split(/: (.*)/, 2)).filter(([name]) => !/^(Expect|Transfer-Encoding)$/.test(name));
const chunked = lines.includes("Transfer-Encoding: chunked");
const answer = await fetch(url, {
  method,
  headers,
  body: body.length === 0 ? undefined : chunked ? new Blob([body]).stream() : body,
  duplex: "half",
  redirect: "manual",
});
const head = [...answer.headers].map(([name, value]) => `${name}: ${value}\r\n`).join("");
process.stdout.write(`${answer.status} ${answer.statusText}\r\n${head}\r\n`);
process.stdout.write(Buffer.from(await answer.arrayBuffer()));
