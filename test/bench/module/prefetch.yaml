# As single.yaml, with the prefetch of the loop written by hand.
name: bench
broker: ${BROKER_URL}
datasource: ${DATABASE_URL}
beans:
  Orders:
    module: ./orders.js#${BEAN}
    destination: /queue/${QUEUE}
    concurrency: 8
    prefetch: 2000
