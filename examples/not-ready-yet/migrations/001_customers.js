exports.up = (knex) =>
  knex.schema
    .createTable('customers', (table) => table.string('id').primary())
    .createTable('customer_orders', (table) => {
      table.string('id').primary();
      table.string('customer').notNullable().references('customers.id');
    });

exports.down = (knex) => knex.schema.dropTable('customer_orders').dropTable('customers');
