import assert from "node:assert/strict";
import { proxyFor } from "../../../src/kube/connect/proxy.ts";

const PROXY = "http://proxy.example:3128/";

for (
  const [NO_PROXY, direct, proxied] of [
    ["", ["localhost:6443", "127.8.0.1", "[::1]"], ["api.example.com", "10.0.0.1", "127.example.com", "a.localhost"]],
    ["*", ["api.example.com", "10.0.0.1", "[fd00::1]"], []],
    ["example.com", ["example.com", "a.b.example.com:6443"], ["myexample.com", "example.com.org"]],
    [".example.com", ["api.example.com"], ["example.com"]],
    ["*.example.com", ["api.example.com"], ["example.com", "myexample.com"]],
    ["*example.com", [], ["example.com", "myexample.com"]],
    ["example.com:443", ["example.com", "api.example.com:443"], ["example.com:6443"]],
    ["*.example.com:6443", ["api.example.com:6443"], ["api.example.com"]],
    ["10.0.0.0/8", ["10.96.0.1", "10.0.0.1:6443"], ["11.0.0.1", "10.example.com", "[fd00::1]"]],
    ["10.1.2.3/16", ["10.1.0.1"], ["10.2.0.1"]],
    ["10.0.0.1", ["10.0.0.1:6443"], ["10.0.0.10", "110.0.0.1"]],
    ["10.0.0.1:6443", ["10.0.0.1:6443"], ["10.0.0.1"]],
    ["fd00::/8", ["[fd12::1]:6443"], ["[fe00::1]", "10.0.0.1"]],
    ["::/0", ["[fd00::1]"], ["10.0.0.1"]],
    ["fd00:0::1", ["[fd00::1]"], ["[fd00::2]"]],
    ["[fd00::1]:6443", ["[fd00::1]:6443"], ["[fd00::1]"]],
    [" A.Example.COM ,,10.0.0.0/8", ["a.example.com", "10.0.0.1"], ["b.example.com", "b.example.com."]],
    ["[fd00::1%eth0]:443,fd00::%eth0/8", [], ["[fd00::1]"]],
    ["10.0.0.0/33,10.0.0.0/,/8,:443,.0.1", [], ["10.0.0.0", "10.0.0.1", "example.com"]],
  ]
) {
  Deno.test(`NO_PROXY="${NO_PROXY}" is read as Go reads it`, () => {
    const route = (host) => proxyFor(new URL(`https://${host}`), { HTTPS_PROXY: PROXY, NO_PROXY })?.href;
    for (const host of direct) assert.equal(route(host), undefined, host);
    for (const host of proxied) assert.equal(route(host), PROXY, host);
  });
}

for (
  const [rule, scheme, env, expected] of [
    ["ALL_PROXY is ignored", "https", { ALL_PROXY: PROXY, all_proxy: PROXY }, undefined],
    ["HTTP_PROXY is not for HTTPS", "https", { HTTP_PROXY: PROXY }, undefined],
    ["HTTP_PROXY is for HTTP", "http", { HTTP_PROXY: PROXY, HTTPS_PROXY: "other" }, PROXY],
    ["upper case wins", "https", { HTTPS_PROXY: PROXY, https_proxy: "other", NO_PROXY: "x", no_proxy: "*" }, PROXY],
    ["lower case stands in for an empty variable", "https", { HTTPS_PROXY: "", https_proxy: PROXY }, PROXY],
    ["no_proxy counts too", "https", { HTTPS_PROXY: PROXY, no_proxy: "example.com" }, undefined],
    ["a proxy without a scheme speaks HTTP", "https", { HTTPS_PROXY: "proxy.example:3128" }, PROXY],
    ["a SOCKS proxy resolves the name", "https", { HTTPS_PROXY: "socks5://proxy:1080" }, "socks5h://proxy:1080"],
    ["an invalid proxy is ignored", "https", { HTTPS_PROXY: "http://[" }, undefined],
  ]
) {
  Deno.test(rule, () => assert.equal(proxyFor(new URL(`${scheme}://example.com`), env)?.href, expected));
}
