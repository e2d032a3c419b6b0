name: warehouse
broker: ${BROKER_URL:-embedded}
datasource: ${DATABASE_URL:-sqlite:warehouse.db}
migrations: ./migrations
beans:
  Stock:
    module: ./stock.ts
    destination: /topic/orders
    dispatch: { by: body.type, methods: { OrderAccepted: reserve, OrderWithdrawn: release }, otherwise: ignore }
  Buyer:
    kind: stateless
    module: ./buyer.ts
    schedule:
      review: { cron: '0 2 * * *', zone: Europe/Berlin }
    asynchronous: [reorder]
