exports.up = (knex) =>
  knex.schema.createTable('purchase_orders', (table) => {
    table.string('id').primary();
    table.string('number');
    table.string('state').notNullable();
    table.integer('retries').notNullable();
  });

exports.down = (knex) => knex.schema.dropTable('purchase_orders');
