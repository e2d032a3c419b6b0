const row = ({ id, customer, total }) => ({ id, customer, total });

exports.Each = class {
  async onMessage(message, ctx) {
    await ctx.db('orders').insert(row(message.json()));
  }
};

exports.Sending = class {
  async onMessage(message, ctx) {
    const order = message.json();
    await ctx.db('orders').insert(row(order));
    await ctx.send(`${message.destination}.out`, { id: order.id });
  }
};

exports.Bulk = class {
  async onMessages(messages, ctx) {
    await ctx.db('orders').insert(messages.map((message) => row(message.json())));
  }
};
