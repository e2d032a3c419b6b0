exports.up = (knex) =>
  knex.schema.createTable('journal', (table) => {
    table.text('entry').notNullable();
    table.integer('delivery').notNullable();
  });

exports.down = (knex) => knex.schema.dropTable('journal');
