exports.up = (knex) =>
  knex.schema.createTable('effects', (table) => {
    table.increments('position');
    table.string('id').unique();
  });

exports.down = (knex) => knex.schema.dropTable('effects');
