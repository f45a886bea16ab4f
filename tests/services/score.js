// Scores a photo from the .proto files alone: node score.js PROTOS HOST:PORT PHOTO
const fs = require("node:fs");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [protos, address, photo] = process.argv.slice(2);
const definition = loader.loadSync("suturescope/v1/scoring.proto", { includeDirs: [protos] });
const { ScoringService } = grpc.loadPackageDefinition(definition).suturescope.v1;
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${process.env.SUTURESCOPE_TOKEN}`);

const client = new ScoringService(address, grpc.credentials.createInsecure());
client.ScorePhoto({ photo: { data: fs.readFileSync(photo) } }, metadata, (error, response) => {
  if (error) throw error;
  console.log(JSON.stringify(response.assessment.score.errors));
  client.close();
});
