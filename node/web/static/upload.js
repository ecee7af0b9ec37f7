// Sends the files from the page, so that they stay chosen, and a failure is told, when the node does not take them.

import { causeOf, tell } from "./console.js";

const form = document.getElementById("upload");
const button = form.querySelector("button");

class Refusal extends Error {}

async function answerTo(address, options) {
  const response = await fetch(address, options);
  if (new URL(response.url).pathname === "/signin") throw new Refusal("signed out");
  if (!response.ok) throw new Error(await causeOf(response));
  return response;
}

async function upload() {
  let isSent = false;
  try {
    // A node that refuses while the files still go out just hangs up, so ask first. After a new sign-in the token is new.
    const fresh = new DOMParser().parseFromString(await (await answerTo("/upload")).text(), "text/html");
    form.csrf.value = fresh.getElementById("upload").csrf.value;
    isSent = true;
    const response = await answerTo(form.action, { method: "POST", body: new FormData(form), headers: { "X-Background": "1" } });
    location.assign(response.url);
  } catch (error) {
    button.disabled = false;
    button.textContent = "Upload and analyze";
    if (error instanceof Refusal) return askToSignIn();
    const outcome = isSent ? "The upload did not finish; send the files again, as repeats do no harm." : "Nothing was uploaded.";
    tell(`${outcome} ${error instanceof TypeError ? "The node does not answer." : error.message}`);
  }
}

function askToSignIn() {
  tell("Nothing was uploaded, as your sign-in has ended. The files stay chosen here. ");
  const link = Object.assign(document.createElement("a"), { href: "/signin", target: "_blank", textContent: "Sign in in a new tab" });
  document.getElementById("notice").append(link, ", and then upload again.");
}

form.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  const count = target.files.length;
  document.getElementById("chosen").textContent = count === 1 ? target.files[0].name : `${count} files`;
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  Object.assign(button, { textContent: "Uploading…", disabled: true });
  tell("");
  upload();
});
