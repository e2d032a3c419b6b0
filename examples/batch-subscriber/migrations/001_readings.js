exports.up = (knex) =>
  knex.schema.createTable('readings', (table) => {
    table.increments('position');
    table.string('meter').notNullable();
    table.integer('value').notNullable();
    table.check('value >= 0');
  });

exports.down = (knex) => knex.schema.dropTable('readings');
