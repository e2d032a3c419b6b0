const { TcpProxy } = require('jiti').createJiti(__filename)('../support/tcp-proxy.ts');

/** A proxy before each node of a server, used as one. */
class Proxies {
  static async start({ url, urls = [url], urlFor = (each) => each.join() }) {
    const all = await Promise.all(urls.map((each) => TcpProxy.start(each)));
    return Object.assign(new Proxies(), { all, url: urlFor(all.map((proxy) => proxy.url)) });
  }

  set onClientData(listener) {
    for (const proxy of this.all) proxy.onClientData = listener;
  }

  cut() {
    for (const proxy of this.all) proxy.cut();
  }

  close() {
    return Promise.all(this.all.map((proxy) => proxy.close()));
  }
}

module.exports = { Proxies };
