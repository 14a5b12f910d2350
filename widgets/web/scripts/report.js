// The entry point of the HTML report.

import { unpack } from "./unpack.js";
import { View } from "./view.js";

const page = document.querySelector(".workbench");
const reportData = await unpack(document.getElementById("data").textContent);

// The tab is kept in the address, so that Back returns from a node to the finding that led there.
const reportView = new View(page.querySelector(".view"), reportData, { onTab: (tab) => (location.hash = tab) });
const followAddress = () => reportView.openTab(location.hash.slice(1));
addEventListener("hashchange", followAddress);
followAddress();

const themeButton = page.querySelector(".theme");
themeButton.hidden = false;
themeButton.onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
