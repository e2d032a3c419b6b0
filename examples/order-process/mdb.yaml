name: order-process
broker: ${BROKER_URL:-embedded}
datasource: ${DATABASE_URL:-sqlite:order-process.db}
resources:
  cards: ./cards.ts
beans:
  Orders:
    module: ./orders.ts
    destination: /queue/orders
    dispatch:
      by: body.type
      methods: { OrderPlaced: placed, PaymentTaken: paid, StockReserved: reserved }
    state: { key: body.id }
  Charges:
    module: ./charges.ts
    destination: /queue/charges
    rateLimit: { max: 10, per: 1s }
    dispatch: { by: body.type, methods: { Charge: charge, Refund: refund } }
