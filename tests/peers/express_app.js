// An ordinary Express app that knows nothing of Semel. Every POST makes a customer.
import express from "express";

const customers = [];
const app = express();
app.use(express.urlencoded());

app.post("/v1/customers", (request, response) => {
  const customer = { id: `cus_${customers.length + 1}`, object: "customer", name: request.body.name };
  customers.push(customer);
  response.json(customer);
});
app.get("/v1/customers", (_request, response) => response.json(customers));

const server = app.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
