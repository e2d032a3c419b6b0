exports.up = (knex) =>
  knex.schema.createTable('orders', (table) => {
    table.string('id').primary();
    table.string('item').notNullable();
    table.integer('quantity').notNullable();
    table.string('confirmed_to');
  });

exports.down = (knex) => knex.schema.dropTable('orders');
