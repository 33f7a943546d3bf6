// A preload (node -r) that keeps a program on 127.0.0.1. The conformance suite and
// server-everything listen on every interface, and the suite names other hosts.
// With LOOPBACK_ANNOUNCE set, it prints the URL of each port that is opened.
const dns = require("node:dns");
const net = require("node:net");
const { syncBuiltinESMExports } = require("node:module");

const loopback = "127.0.0.1";
const isLocal = (host) => !host || host === loopback || host === "localhost";
const refusal = (host) => Object.assign(new Error(`loopback.cjs refuses the host ${host}`), { code: "EACCES" });

// Giving listen() a host would make it bind later, and callers read the port at once.
const bind = net.Server.prototype._listen2;
if (!bind) throw new Error(`loopback.cjs cannot restrict listening in Node ${process.version}`);
net.Server.prototype._listen2 = function (address, port, family, ...rest) {
  const isPipe = family === -1;
  if (isPipe) return bind.call(this, address, port, family, ...rest);
  if (process.env.LOOPBACK_ANNOUNCE) {
    this.once("listening", () => console.log(`http://${this.address().address}:${this.address().port}`));
  }
  return bind.call(this, loopback, port, 4, ...rest);
};

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = typeof first === "object" ? first.host : typeof second === "string" && second;
  if (isLocal(host)) return connect.apply(this, args);
  this.connecting = true; // holds writes back until the error
  process.nextTick(() => this.destroy(refusal(host)));
  return this;
};

const lookup = dns.lookup;
dns.lookup = (host, ...rest) => (isLocal(host) ? lookup(loopback, ...rest) : process.nextTick(rest.at(-1), refusal(host)));
const lookupPromise = dns.promises.lookup;
dns.promises.lookup = (host, options) => (isLocal(host) ? lookupPromise(loopback, options) : Promise.reject(refusal(host)));
syncBuiltinESMExports();
