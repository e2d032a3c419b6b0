# As single.yaml, with pipelining on MySQL.
name: bench
broker: ${BROKER_URL}
datasource:
  connection: ${DATABASE_URL}
  preparedStatements: all
beans:
  Orders:
    module: ./orders.js#${BEAN}
    destination: /queue/${QUEUE}
    concurrency: 8
