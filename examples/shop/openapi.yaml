openapi: 3.0.3
info: {title: Bike shop, version: "1"}
paths:
  /bikes:
    get:
      operationId: listBikes
      summary: List the bikes in stock
      responses:
        "200":
          description: The bikes
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Bike"}}
    post:
      operationId: createBike
      summary: Add a bike to the stock
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
                colour: {type: string}
                price: {type: number}
      responses:
        "201":
          description: The new bike
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Bike"}
  /bikes/{id}:
    get:
      operationId: getBike
      summary: Get one bike
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer}}
      responses:
        "200":
          description: The bike
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Bike"}
components:
  schemas:
    Bike:
      type: object
      properties:
        id: {type: integer}
        name: {type: string}
        colour: {type: string}
        price: {type: number}
