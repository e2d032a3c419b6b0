extends: ./single.yaml
datasource:
  connection: ${DATABASE_URL}
  preparedStatements: all
