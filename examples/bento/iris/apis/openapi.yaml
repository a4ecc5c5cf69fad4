openapi: 3.0.2
info: {title: iris, version: 7mdvt3brgw5c6asc}
paths:
  /predict:
    post:
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [flower]
              properties:
                flower: {type: array, items: {type: number}}
      responses:
        '200':
          description: The species and its probability.
