exports.up = async (knex) => {
  await knex.schema.createTable('accounts', (table) => {
    table.string('name').primary();
    table.integer('balance').notNullable();
    table.check('balance >= 0');
  });
  await knex('accounts').insert([
    { name: 'checking', balance: 100 },
    { name: 'savings', balance: 100 },
  ]);
};

exports.down = (knex) => knex.schema.dropTable('accounts');
