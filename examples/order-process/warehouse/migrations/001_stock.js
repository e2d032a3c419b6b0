exports.up = async (knex) => {
  await knex.schema.createTable('stock', (table) => {
    table.string('item').primary();
    table.integer('available').notNullable();
  });
  await knex('stock').insert({ item: 'book', available: 100 });
};

exports.down = (knex) => knex.schema.dropTable('stock');
