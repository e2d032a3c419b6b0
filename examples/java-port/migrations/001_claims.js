exports.up = (knex) =>
  knex.schema.createTable('claims', (table) => {
    table.string('id').primary();
    table.integer('amount').notNullable();
    table.string('state').notNullable();
  });

exports.down = (knex) => knex.schema.dropTable('claims');
