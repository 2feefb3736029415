// Opens many connections and keeps them: crowd.mjs PORT COUNT. For each line of
// input it sends a request on every one, and prints how many were answered 200.
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";

const [port, count] = process.argv.slice(2).map(Number);
const sockets = [];
for await (const _ of createInterface({ input: process.stdin })) {
  let served = 0;
  for (let first = 0; first < count; first += 100) {
    const batch = Array.from({ length: Math.min(100, count - first) }, async (_, i) => {
      const socket = (sockets[first + i] ??= connect(port, "127.0.0.1"));
      socket.write("GET / HTTP/1.1\r\nHost: h\r\n\r\n");
      const [answer] = await once(socket, "data");
      served += String(answer).startsWith("HTTP/1.1 200");
    });
    await Promise.all(batch);
  }
  console.log(served);
}
process.exit();
