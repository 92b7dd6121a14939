// Runs Perfetto's trace processor, which is built as a browser's worker, on stdin and stdout.
// Usage: node engine.js FOLDER. Both streams hold messages of its own RPC protocol.
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const folder = process.argv[2];

globalThis.self = globalThis;
globalThis.WorkerGlobalScope = class {};
globalThis.location = {href: 'worker'};
globalThis.XMLHttpRequest = class {
  open(method, name) { this.name = name; }
  send() { this.response = fs.readFileSync(path.join(folder, this.name)); }
};
console.log = console.error;

// It refuses to start where it sees Node.
const node = process;
Object.defineProperty(globalThis, 'process', {value: undefined});
vm.runInThisContext(fs.readFileSync(path.join(folder, 'engine_bundle.js'), 'utf8'));

const port = {postMessage: (bytes) => node.stdout.write(bytes)};
self.onmessage({data: port});
node.stdin.on('data', (bytes) => port.onmessage({data: bytes}));
