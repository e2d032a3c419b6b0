exports.up = (knex) =>
  knex.schema.createTable('bookings', (table) => {
    table.string('seat').primary();
    table.string('guest').notNullable();
  });

exports.down = (knex) => knex.schema.dropTable('bookings');
