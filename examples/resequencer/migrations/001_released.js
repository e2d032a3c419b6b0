exports.up = (knex) =>
  knex.schema.createTable('released', (table) => {
    table.increments('position');
    table.integer('sequence').notNullable();
    table.string('name').notNullable();
    table.string('country').notNullable();
  });

exports.down = (knex) => knex.schema.dropTable('released');
